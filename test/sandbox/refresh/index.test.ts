import './nodes.js';
import './annotations.js';
import './groups.js';

import './annotations.js';
import './groups.js';

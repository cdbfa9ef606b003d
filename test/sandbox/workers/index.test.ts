import './operating.js';
import './stopping.js';
import './durability.js';

import './operating.js';
import './durability.js';

import './sets.js';
import './replacing.js';

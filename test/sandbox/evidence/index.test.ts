import './endings.js';
import './replacements.js';
import './undoing.js';
import './waiting.js';
import './alone.js';

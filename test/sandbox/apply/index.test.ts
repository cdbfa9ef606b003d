import './sets.js';
import './updating.js';
import './waiting.js';
import './pruning.js';
import './deleting.js';
import './refusing.js';
import './replacing.js';
import './visibility.js';

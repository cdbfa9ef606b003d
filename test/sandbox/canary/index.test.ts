import './choosing.js';
import './checks.js';
import './monitoring.js';

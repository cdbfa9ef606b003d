import './signals.js';
import './browser.js';

import './rights.js';
import './waiting.js';
import './skipping.js';
import './freezing.js';
import './downtime.js';

import './rights.js';
import './waiting.js';
import './skipping.js';
import './summaries.js';
import './freezing.js';
import './downtime.js';

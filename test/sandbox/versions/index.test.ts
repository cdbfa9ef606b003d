import './choosing.js';
import './holding.js';
import './withdrawing.js';
import './keeping.js';
import './failing-open.js';

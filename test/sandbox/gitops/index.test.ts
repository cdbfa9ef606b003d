import './verdicts.js';
import './downtime.js';

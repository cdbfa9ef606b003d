import './revisions.js';
import './changes.js';
import './refusals.js';
import './long-runs.js';
import './downtime.js';

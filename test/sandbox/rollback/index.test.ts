import './automatic.js';
import './snapshots.js';
import './crashes.js';
import './lagging.js';

import './nodepools.js';
import './images.js';
import './draining.js';
import './hooks.js';
import './nodegroups.js';
import './annotations.js';
import './groups.js';
import './nodes.js';

import './limits.js';
import './custom.js';
import './argo.js';
import './refusals.js';
import './policies.js';

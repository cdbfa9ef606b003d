import './rollouts.js';
import './canary.js';

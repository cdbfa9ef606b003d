import './rolling.js';
import './detecting.js';
import './workloads.js';
import './annotated-canary.js';

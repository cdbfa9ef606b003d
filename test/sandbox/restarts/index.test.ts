import './rolling.js';
import './detecting.js';
import './workloads.js';

// There is one registration, so these run one at a time. Each file starts the workers that it needs.
import './serving.js';
import './outages.js';
import './reaching.js';
import './chart.js';

import './temporal.js';
import './kubeconfigs.js';

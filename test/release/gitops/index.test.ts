import './argo-cd.js';
import './flux.js';

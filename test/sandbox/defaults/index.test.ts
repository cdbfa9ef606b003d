import './extra-pod.js';
import './others-updates.js';
import './putting-back.js';
import './no-room.js';
import './bake.js';
import './deploys.js';

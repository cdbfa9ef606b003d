import './upgrades.js';
import './own-chart.js';
import './conditions.js';

import './own-chart.js';

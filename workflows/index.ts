export { restart } from './restart.js';
export { previewRefresh, refresh } from './refresh.js';
export { startRefresh } from './start-refresh.js';
export { apply, checkApply, previewApply } from './apply.js';
export { change } from './change.js';
export { notify } from './notify.js';
export { slots } from './slots.js';

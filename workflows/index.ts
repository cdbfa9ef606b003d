export { apply, checkApply, previewApply } from './apply/apply.js';
export { change } from './change/change.js';
export { notify } from './notify.js';
export { previewRefresh, refresh } from './refresh/refresh.js';
export { startRefresh } from './refresh/start-refresh.js';
export { restart } from './restart/restart.js';
export { stagedChange } from './stages/staged-change.js';

/** Runs the scripts in `deploy/gitops/` as their tools do. */
import { readFileSync } from 'node:fs';
import { parse as parseCel } from '@marcbachmann/cel-js';
import fengari from 'fengari';
import { parse } from 'yaml';

const { lua, lauxlib, lualib, to_luastring: toLua } = fengari;

const ARGO_SETTINGS = parse(readFileSync('deploy/gitops/argocd-cm.yaml', 'utf8')).data;
const FLUX_SPEC = parse(readFileSync('deploy/gitops/flux-kustomization.yaml', 'utf8')).spec;

function push(state, value) {
  if (typeof value !== 'object') return lua.lua_pushstring(state, toLua(String(value)));
  lua.lua_newtable(state);
  for (const [key, item] of Object.entries(value)) {
    if (Array.isArray(value)) lua.lua_pushinteger(state, Number(key) + 1);
    else lua.lua_pushstring(state, toLua(key));
    push(state, item);
    lua.lua_settable(state, -3);
  }
}

/** Argo CD opens no string library. */
export function argoHealth(object) {
  const state = lauxlib.luaL_newstate();
  lauxlib.luaL_requiref(state, toLua('_G'), lualib.luaopen_base, 1);
  lauxlib.luaL_requiref(state, toLua('table'), lualib.luaopen_table, 1);
  push(state, object);
  lua.lua_setglobal(state, toLua('obj'));
  if (lauxlib.luaL_dostring(state, toLua(ARGO_SETTINGS['resource.customizations.health.ConfigMap'])))
    throw new Error(lua.lua_tojsstring(state, -1));
  const field = (name) => {
    const text = lua.lua_getfield(state, -1, toLua(name)) === lua.LUA_TNIL ? undefined : lua.lua_tojsstring(state, -1);
    lua.lua_pop(state, 1);
    return text;
  };
  return { status: field('status'), message: field('message') };
}

const FLUX_RULES = Object.entries({ inProgress: 'Progressing', failed: 'Degraded', current: 'Healthy' }).map(
  ([name, status]) => ({ holds: parseCel(FLUX_SPEC.healthCheckExprs[0][name]), status }),
);

/** In Argo CD's words. */
export function fluxHealth(object) {
  return FLUX_RULES.find(({ holds }) => holds(object))?.status ?? 'Progressing';
}

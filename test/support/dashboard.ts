import { readFileSync } from 'node:fs';

const { panels, templating } = JSON.parse(readFileSync('deploy/chart/monitoring/dashboard.json', 'utf8'));

/** A variable that is not given is All. */
function filledIn(query, chosen) {
  return templating.list.reduce(
    (text, { name, allValue }) => text.replaceAll(`$${name}`, chosen[name] ?? allValue),
    query,
  );
}

/** By the title of each panel, the labels and the value of each series that Prometheus has for it. */
export async function readDashboard(prometheus, chosen = {}) {
  const shown = {};
  for (const { title, targets } of panels) {
    const answers = await Promise.all(
      targets.map(({ expr }) => prometheus.get('query', { query: filledIn(expr, chosen) })),
    );
    shown[title] = answers.flatMap(({ result }) =>
      result.map(({ metric, value }) => ({ ...metric, value: Number(value[1]) })),
    );
  }
  return shown;
}

/** What Grafana asks Prometheus for the choices of a variable. */
export function choicesOf(prometheus, variable) {
  const [, series, label] = /^label_values\((.*), (\w+)\)$/.exec(
    templating.list.find(({ name }) => name === variable).query,
  );
  return prometheus.get(`label/${label}/values`, { 'match[]': filledIn(series, {}) });
}

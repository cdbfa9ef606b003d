import { median } from './measure.js';

const COLOURS = { floor: '#8c959f', Rollkeeper: '#0969da', native: '#bc4c00' };
const PEER_COLOUR = '#8250df';
const [WIDTH, LEFT, BAR, ROOM] = [720, 110, 20, 500];

/** A group of bars for each case, on a scale of its own. Whiskers run from the fastest run to the slowest. */
export function plot(cases) {
  let y = 34;
  const text = (x, content, more = '') => `<text x="${x}" y="${y + 15}" ${more}>${content}</text>`;
  const shapes = cases.flatMap(([title, times]) => {
    const x = (seconds) => Math.round(LEFT + (ROOM * seconds) / Math.max(...Object.values(times).flat()));
    const heading = text(16, title, 'font-weight="bold"');
    const bars = Object.entries(times).flatMap(([name, runs]) => {
      y += BAR + 4;
      const [least, most] = [x(Math.min(...runs)), x(Math.max(...runs))];
      return [
        text(LEFT - 8, name, 'text-anchor="end"'),
        `<rect x="${LEFT}" y="${y}" width="${x(median(runs)) - LEFT}" height="${BAR}" fill="${COLOURS[name] ?? PEER_COLOUR}"/>`,
        `<path d="M${least} ${y + BAR / 2}H${most}" stroke="#000" stroke-width="2"/>`,
        text(most + 8, `${median(runs).toFixed(1)} s`),
      ];
    });
    y += BAR * 2;
    return [heading, ...bars];
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${y}" font-family="sans-serif" font-size="13">`,
    `<rect width="100%" height="100%" fill="#fff"/>`,
    `<text x="16" y="22">From the edit until every pod is new and ready: median and range. Each case has its own scale.</text>`,
    ...shapes,
    '</svg>\n',
  ].join('\n');
}

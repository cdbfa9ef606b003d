/** Keeps whoever can write an annotation from reading other teams' metrics with the worker's credentials. */
import { parser, UnquotedLabelMatcher, VectorSelector } from '@prometheus-io/lezer-promql';
import { truncate } from '../../model/text.js';
import type { PrometheusFlags } from './prometheus.js';

type Node = ReturnType<typeof parser.parse>['topNode'];

/**
 * Why a check from an annotation may not be asked. It is refused and not narrowed, since a query that then found
 * nothing could pass by its `or vector(0)`.
 */
export function whyOutOfScope(flags: PrometheusFlags, query: string, namespace: string): string | undefined {
  if (flags.prometheusTrustAnnotations || !hasCredentials(flags)) return undefined;
  const nodes = nodesOf(query);
  if (nodes.some(({ type }) => type.isError))
    return 'the query is not plain PromQL, which one in an annotation must be';

  const textOf = ({ from, to }: Node): string => query.slice(from, to);
  const isOwn = (matcher: Node): boolean => /^namespace\s*=\s*(["'`])(.*)\1$/.exec(textOf(matcher))?.[2] === namespace;
  const isConfined = (selector: Node): boolean =>
    selector.lastChild?.getChildren(UnquotedLabelMatcher).some(isOwn) ?? false;
  const stray = nodes.find((node) => node.type.is(VectorSelector) && !isConfined(node));
  return (
    stray && `${truncate(textOf(stray), 100)} lacks namespace="${namespace}", which a query in an annotation needs`
  );
}

function hasCredentials({ prometheusUrl = '', ...flags }: PrometheusFlags): boolean {
  const { username, password } = URL.parse(prometheusUrl) ?? {};
  const { prometheusTenant, prometheusTokenFile, prometheusPasswordFile, prometheusSigv4Region } = flags;
  return [
    username,
    password,
    prometheusTenant,
    prometheusTokenFile,
    prometheusPasswordFile,
    prometheusSigv4Region,
  ].some(Boolean);
}

function nodesOf(query: string): Node[] {
  const nodes: Node[] = [];
  parser.parse(query).iterate({ enter: ({ node }) => void nodes.push(node) });
  return nodes;
}

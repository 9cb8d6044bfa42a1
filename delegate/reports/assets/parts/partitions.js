// Who ran which nodes of a whole model, in the order of execution.

const MOST_STEPS = 24;

function partitions(plan) {
  const delegated = plan.filter((step) => step.delegated);
  const nodesIn = (steps) => steps.reduce((sum, step) => sum + step.nodes.length, 0);
  const hasSubgraphs = plan.some((step) => step.subgraph !== plan[0].subgraph) || plan[0].subgraph;
  const box = ({ delegated, nodes, subgraph, by_default: byDefault }) =>
    el("li", { class: delegated ? "delegated" : "warn", style: `flex-grow:${nodes.length}` },
      el("b", {}, delegated ? "delegate" : byDefault ? "XNNPACK" : "TFLite"),
      hasSubgraphs && ` subgraph ${subgraph}`,
      ` ${nodes.length === 1 ? "node" : "nodes"} ${ranges(nodes)}`);
  const list = () => el("ol", { class: "partitions" }, plan.map(box));
  return [
    plan.length > MOST_STEPS ? disclosure({}, "Who ran which nodes", list) : list(),
    note(`The delegate took ${number(nodesIn(delegated))} of ${counted(nodesIn(plan), "node")}, `,
      `in ${counted(delegated.length, "partition")}.`),
  ];
}

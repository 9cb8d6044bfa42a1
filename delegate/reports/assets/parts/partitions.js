// Who ran which nodes of a whole model, in the order of execution.

function partitions(plan) {
  const delegated = plan.filter((step) => step.delegated);
  const nodesIn = (steps) => steps.reduce((sum, step) => sum + step.nodes.length, 0);
  const box = ({ delegated, nodes }) =>
    el("li", { class: delegated ? "delegated" : "warn", style: `flex-grow:${nodes.length}` },
      el("b", {}, delegated ? "delegate" : "TFLite"),
      ` ${nodes.length === 1 ? "node" : "nodes"} ${ranges(nodes)}`);
  return [
    el("ol", { class: "partitions" }, plan.map(box)),
    note(`The delegate took ${number(nodesIn(delegated))} of ${counted(nodesIn(plan), "node")}, `,
      `in ${counted(delegated.length, "partition")}.`),
  ];
}

/**
 * The folders of src/, top layer first. A folder imports only from itself and from the layers below
 * it, and folders that share a layer do not import each other.
 */
const LAYERS = [
  ["app"],
  ["thread"],
  ["sidebar", "composer"],
  ["shortcuts"],
  ["settings"],
  ["conversations"],
  ["knowledge", "sharing", "tools", "voice"],
  ["chat"],
  ["account", "files", "markdown", "moderation"],
  ["ui", "styles"],
  ["routing", "storage"],
  ["api"],
];

const within = (folders) => `^src/(${folders.join("|")})/`;

const layerRules = LAYERS.flatMap((layer, depth) =>
  layer.map((folder) => ({
    name: `${folder}-imports-only-lower-layers`,
    from: { path: within([folder]) },
    to: { path: "^src/", pathNot: within([folder, ...LAYERS.slice(depth + 1).flat()]) },
  })),
);

export default {
  forbidden: [
    { name: "no-cycles", from: {}, to: { circular: true } },
    { name: "every-import-resolves", from: {}, to: { couldNotResolve: true } },
    {
      name: "every-folder-has-a-layer",
      from: {},
      to: { path: "^src/", pathNot: within(LAYERS.flat()) },
    },
    ...layerRules,
  ].map((rule) => ({ ...rule, severity: "error" })),
  options: {
    tsPreCompilationDeps: true, // so that imports of types count
    doNotFollow: { path: "node_modules" },
    enhancedResolveOptions: { exportsFields: ["exports"], conditionNames: ["import", "default"] },
  },
};

import { defineConfig, type Plugin } from "vite";

/** KaTeX lists each font in three formats, and every browser we support reads the first. */
const woff2Only: Plugin = {
  name: "woff2-only",
  enforce: "pre",
  transform(code, id) {
    if (!id.endsWith("katex.min.css")) return undefined;
    return code.replace(/,url\([^)]+\) format\("(?:woff|truetype)"\)/g, "");
  },
};

/** Vite's list of licences leaves out what only a worker imports. */
const workerLicence: Plugin = {
  name: "worker-licence",
  async generateBundle() {
    const source = await this.fs.readFile("node_modules/highlight.js/LICENSE");
    this.emitFile({ type: "asset", fileName: "license-highlight.js.txt", source });
  },
};

export default defineConfig({
  // Addresses are relative to the <base> that the server adds, so any path prefix works.
  base: "./",
  plugins: [woff2Only, workerLicence],
  build: {
    outDir: "../chatapp/static/app",
    emptyOutDir: true,
    target: ["chrome123", "firefox125", "safari17.5"],
    // The content security policy allows no data: fonts.
    assetsInlineLimit: 0,
    modulePreload: { polyfill: false },
    reportCompressedSize: false,
    rolldownOptions: {
      // The icons' "use client" means nothing to an app that is not rendered on a server.
      checks: { moduleLevelDirective: false },
      output: {
        codeSplitting: {
          groups: [
            { name: "index", tags: ["$initial"], priority: 1 },
            // Or a shared page would fetch the dialogs, since one of them previews it.
            { name: "shared", test: /Shared(Page|Messages)\.tsx$/ },
            // One request fetches every dialog, which the workspace does ahead of need.
            { name: "dialogs", test: /Dialog\.tsx$/ },
          ],
        },
      },
    },
    license: { fileName: "licenses.txt" },
  },
});

/** The full address of one of the app's own paths, under whatever prefix it is served. */
export function appUrl(path: string): string {
  return new URL(path, document.baseURI).href;
}

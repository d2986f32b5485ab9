import { errorOf, hasCode, refreshSession, useSession } from "./client";
import { appUrl } from "./url";

interface Options {
  progress: (share: number) => void;
  signal?: AbortSignal;
}

/** Posts a file. Only XMLHttpRequest reports the progress of an upload. */
export async function upload<T>(path: string, file: File, options: Options): Promise<T> {
  const sender = useSession.getState().user?.id;
  try {
    return await post(path, file, options);
  } catch (error) {
    if (!hasCode(error, "csrf", "unauthenticated")) throw error;
    await refreshSession();
    if (useSession.getState().user?.id !== sender) throw error;
    return post(path, file, options);
  }
}

function post<T>(path: string, file: File, { progress, signal }: Options): Promise<T> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const request = new XMLHttpRequest();
    request.open("POST", appUrl(path));
    request.setRequestHeader("X-CSRFToken", useSession.getState().csrf_token);
    request.upload.onprogress = ({ loaded, total }) => progress(loaded / total);
    request.onloadend = () => {
      const { status, responseText } = request;
      if (status >= 200 && status < 300) resolve(JSON.parse(responseText) as T);
      else reject(errorOf(status, responseText));
    };
    signal?.addEventListener("abort", () => request.abort());
    const body = new FormData();
    body.append("file", file);
    request.send(body);
  });
}

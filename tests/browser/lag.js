// Holds up each request, answer and socket message by a random time, as a busy machine would.
// A socket's messages keep their order.
(longest) => {
  const pause = () => new Promise((resume) => setTimeout(resume, Math.random() * longest));

  const { fetch } = window;
  window.fetch = async (...request) => {
    await pause();
    return fetch(...request).finally(pause);
  };

  const upload = XMLHttpRequest.prototype.send;
  XMLHttpRequest.prototype.send = function (body) {
    pause().then(() => this.readyState === this.OPENED && upload.call(this, body));
  };

  const { send } = WebSocket.prototype;
  WebSocket.prototype.send = function (message) {
    this.sent = Promise.all([this.sent, pause()]).then(() => send.call(this, message));
  };
}

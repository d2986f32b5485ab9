import { Component, type ReactNode } from "react";
import { StandalonePage } from "../ui/StandalonePage";

/** Catches a failed render, which is usually a script that an upgrade or an outage took away. */
export class ErrorBoundary extends Component<{ children: ReactNode }> {
  state = { failed: false };

  static getDerivedStateFromError() {
    return { failed: true };
  }

  render() {
    if (!this.state.failed) return this.props.children;
    return (
      <StandalonePage
        title="This page needs a reload"
        lead="Part of it could not be shown. Your chats and drafts are safe."
      >
        <button className="button primary" onClick={() => location.reload()}>
          Reload
        </button>
      </StandalonePage>
    );
  }
}

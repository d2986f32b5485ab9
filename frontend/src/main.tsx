import "./styles/base.css";
import "./styles/controls.css";
import { createRoot } from "react-dom/client";
import { App } from "./shell/App";
import { setTheme, useTheme } from "./shell/theme";

setTheme(useTheme.getState());
createRoot(document.getElementById("root")!).render(<App />);

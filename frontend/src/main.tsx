import "./styles/base.css";
import "./styles/controls.css";
import "./styles/touch.css";
import { createRoot } from "react-dom/client";
import { App } from "./shell/App";
import { setTheme, useTheme } from "./shell/theme";
import { ignoreRepeatedClick } from "./ui/presses";

addEventListener("click", ignoreRepeatedClick, { capture: true });
setTheme(useTheme.getState());
createRoot(document.getElementById("root")!).render(<App />);

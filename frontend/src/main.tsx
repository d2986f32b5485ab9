import "./styles/base.css";
import "./styles/controls.css";
import "./styles/touch.css";
import { createRoot } from "react-dom/client";
import { App } from "./app/App";
import { setTheme, useTheme } from "./ui/theme";
import { ignoreRepeatedClick } from "./ui/clicks";

addEventListener("click", ignoreRepeatedClick, { capture: true });
setTheme(useTheme.getState());
createRoot(document.getElementById("root")!).render(<App />);

import icon from "./logo.svg";

export function Logo({ size = 24 }: { size?: number }) {
  return <img src={icon} width={size} height={size} alt="" />;
}

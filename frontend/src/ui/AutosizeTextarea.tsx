import { useLayoutEffect, useRef, type ComponentProps } from "react";
import { isComposing } from "./keys";
import { hasTouchKeyboard } from "./layout";

interface Props extends ComponentProps<"textarea"> {
  value: string;
  /** Takes the focus when it appears, with the caret at the end. */
  focused: boolean;
}

/** A text area as tall as its text, in which Enter submits the form. */
export function AutosizeTextarea({ focused, onKeyDown, ...rest }: Props) {
  const ref = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    const field = ref.current;
    if (!field || CSS.supports("field-sizing", "content")) return;
    field.style.height = "auto";
    field.style.height = `${field.scrollHeight}px`;
  }, [rest.value]);
  useLayoutEffect(() => {
    if (!focused) return;
    ref.current?.focus();
    ref.current?.setSelectionRange(ref.current.value.length, ref.current.value.length);
  }, [focused]);
  return (
    <textarea
      {...rest}
      ref={ref}
      className="autosize"
      rows={1}
      dir="auto"
      onKeyDown={(event) => {
        if (isComposing(event.nativeEvent)) return;
        if (event.key === "Enter" && !event.shiftKey && !hasTouchKeyboard()) {
          event.preventDefault();
          event.currentTarget.form?.requestSubmit();
        }
        onKeyDown?.(event);
      }}
    />
  );
}

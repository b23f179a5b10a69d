export function roll(sides: i32): i32 {
  return <i32>(Math.random() * sides) + 1;
}

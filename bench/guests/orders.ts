import { Request, Response } from "ronto/assembly/http";

class Line {
  item!: string;
  cents!: i32;
  count: i32 = 1;
}

class Order {
  customer!: string;
  note: string | null;
  lines!: Line[];
}

class Receipt {
  customer!: string;
  lines!: i32;
  cents!: i64;
}

export function fetch(request: Request): Response {
  const order = request.json<Order>();
  let cents: i64 = 0;
  for (let index = 0; index < order.lines.length; index++)
    cents += <i64>order.lines[index].cents * order.lines[index].count;
  return Response.json<Receipt>({ customer: order.customer, lines: order.lines.length, cents }, 201);
}

package calc

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// longestExpression also bounds nesting.
const longestExpression = 4096

// step changes the stack of rows.
type step func(m *machine)

// machine evaluates an expression for a row of pixels at a time, so that a step's cost is shared by the row.
type machine struct {
	inputs [][]float32
	rows   [][]float64
	depth  int
	width  int
}

func (m *machine) push() []float64 {
	if m.depth == len(m.rows) {
		m.rows = append(m.rows, make([]float64, m.width))
	}
	m.depth++
	return m.rows[m.depth-1]
}

// program is an expression in postfix order.
type program struct {
	steps []step
	// names are the bands that it reads, in the order of the machine's inputs.
	names []string
}

type function struct {
	arguments int
	// apply leaves its result in the first row.
	apply func(rows [][]float64)
}

func unary(f func(float64) float64) function {
	return function{1, func(rows [][]float64) {
		for x, value := range rows[0] {
			rows[0][x] = f(value)
		}
	}}
}

func binary(f func(a, b float64) float64) function {
	return function{2, func(rows [][]float64) {
		a, b := rows[0], rows[1][:len(rows[0])]
		for x := range a {
			a[x] = f(a[x], b[x])
		}
	}}
}

// test gives 1 or 0, or nodata if either side is.
func test(f func(a, b float64) bool) function {
	return binary(func(a, b float64) float64 {
		if f(a, b) {
			return 1 + 0*a*b
		}
		return math.Abs(0 * a * b)
	})
}

func bitwise(f func(a, b int64) int64) function {
	return binary(func(a, b float64) float64 { return float64(f(int64(a), int64(b))) + 0*a*b })
}

var operators = map[token.Token]function{
	token.ADD:  binary(func(a, b float64) float64 { return a + b }),
	token.SUB:  binary(func(a, b float64) float64 { return a - b }),
	token.MUL:  binary(func(a, b float64) float64 { return a * b }),
	token.QUO:  binary(func(a, b float64) float64 { return a / b }),
	token.LSS:  test(func(a, b float64) bool { return a < b }),
	token.LEQ:  test(func(a, b float64) bool { return a <= b }),
	token.GTR:  test(func(a, b float64) bool { return a > b }),
	token.GEQ:  test(func(a, b float64) bool { return a >= b }),
	token.EQL:  test(func(a, b float64) bool { return a == b }),
	token.NEQ:  test(func(a, b float64) bool { return a != b }),
	token.LAND: test(func(a, b float64) bool { return a != 0 && b != 0 }),
	token.LOR:  test(func(a, b float64) bool { return a != 0 || b != 0 }),
	token.AND:  bitwise(func(a, b int64) int64 { return a & b }),
	token.OR:   bitwise(func(a, b int64) int64 { return a | b }),
}

var functions = map[string]function{
	"abs": unary(math.Abs), "sqrt": unary(math.Sqrt), "log": unary(math.Log), "exp": unary(math.Exp), "round": unary(math.Round),
	"min": binary(math.Min), "max": binary(math.Max),
	"pow": binary(func(a, b float64) float64 { return math.Pow(a, b) + 0*a*b }),
	"where": {3, func(rows [][]float64) {
		for x, condition := range rows[0] {
			if condition == 0 {
				rows[0][x] = rows[2][x]
			} else if !math.IsNaN(condition) {
				rows[0][x] = rows[1][x]
			}
		}
	}},
}

func compile(text string) (*program, error) {
	if len(text) > longestExpression {
		return nil, fmt.Errorf("the expression has %d characters, and the limit is %d", len(text), longestExpression)
	}
	// Go's parser would take the rest of the line for a comment.
	if strings.Contains(text, "//") || strings.Contains(text, "/*") {
		return nil, fmt.Errorf("%q has // or /*: divide with a single /", text)
	}
	// It also has tokens of its own for these.
	spaced := strings.NewReplacer("<-", "< -", "--", "- -").Replace(text)
	tree, err := parser.ParseExpr(strings.Join(strings.Fields(spaced), " "))
	if err != nil {
		return nil, fmt.Errorf("%q is not an expression such as (nir-red)/(nir+red): %w", text, err)
	}
	p := &program{}
	return p, p.add(tree)
}

func (p *program) add(node ast.Expr) error {
	switch node := node.(type) {
	case *ast.ParenExpr:
		return p.add(node.X)
	case *ast.Ident:
		p.load(strings.ToLower(node.Name))
		return nil
	case *ast.BasicLit:
		if value, err := strconv.ParseFloat(node.Value, 64); err == nil {
			p.constant(value)
			return nil
		}
		if flags, err := strconv.ParseInt(node.Value, 0, 64); err == nil {
			p.constant(float64(flags))
			return nil
		}
	case *ast.UnaryExpr:
		if node.Op == token.SUB || node.Op == token.ADD {
			return p.call(operators[node.Op], &ast.BasicLit{Value: "0"}, node.X)
		}
	case *ast.BinaryExpr:
		if compares(node) && compares(node.X) {
			return fmt.Errorf("%s compares the result of a comparison: join the two with && or ||", types.ExprString(node))
		}
		if operator, ok := operators[node.Op]; ok {
			return p.call(operator, node.X, node.Y)
		}
	case *ast.CallExpr:
		if f, ok := functions[strings.ToLower(types.ExprString(node.Fun))]; ok && len(node.Args) == f.arguments {
			return p.call(f, node.Args...)
		} else if ok {
			return fmt.Errorf("%s has %d arguments, and needs %d", types.ExprString(node), len(node.Args), f.arguments)
		}
	}
	return fmt.Errorf("cannot work out %s: use numbers, bands, + - * /, comparisons, && || & |, and %s (a power is pow(a, b))",
		types.ExprString(node), strings.Join(slices.Sorted(maps.Keys(functions)), ", "))
}

func compares(node ast.Expr) bool {
	operation, ok := node.(*ast.BinaryExpr)
	return ok && operation.Op.Precedence() == token.LSS.Precedence()
}

func (p *program) constant(value float64) {
	p.steps = append(p.steps, func(m *machine) {
		row := m.push()
		for x := range row {
			row[x] = value
		}
	})
}

func (p *program) load(name string) {
	if name == "nodata" {
		p.constant(math.NaN())
		return
	}
	input := slices.Index(p.names, name)
	if input < 0 {
		input, p.names = len(p.names), append(p.names, name)
	}
	p.steps = append(p.steps, func(m *machine) {
		row := m.push()
		for x, value := range m.inputs[input] {
			row[x] = float64(value)
		}
	})
}

func (p *program) call(f function, arguments ...ast.Expr) error {
	for _, argument := range arguments {
		if err := p.add(argument); err != nil {
			return err
		}
	}
	p.steps = append(p.steps, func(m *machine) {
		f.apply(m.rows[m.depth-f.arguments : m.depth])
		m.depth -= f.arguments - 1
	})
	return nil
}

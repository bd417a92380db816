package op_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"testing"

	"keelson.dev/keelson/internal/expect"
)

func inspect(pattern string, visit func(ast.Node)) {
	for _, name := range expect.Must(filepath.Glob(pattern)) {
		for node := range ast.Preorder(expect.Must(parser.ParseFile(token.NewFileSet(), name, nil, 0))) {
			visit(node)
		}
	}
}

// pointee gives the type's name in *Name or *pkg.Name.
func pointee(expression ast.Expr) string {
	pointer, _ := expression.(*ast.StarExpr)
	if pointer == nil {
		return ""
	}
	if qualified, is := pointer.X.(*ast.SelectorExpr); is {
		return qualified.Sel.Name
	}
	return pointer.X.(*ast.Ident).Name
}

func TestEveryOperationHasARunnerAndAModel(t *testing.T) {
	var operations []string
	inspect("*.go", func(node ast.Node) {
		if method, is := node.(*ast.FuncDecl); is && method.Recv != nil {
			if slices.Contains([]string{"Action", "Begin", "Done"}, method.Name.Name) {
				operations = append(operations, pointee(method.Recv.List[0].Type))
			}
		}
	})
	slices.Sort(operations)
	operations = slices.DeleteFunc(slices.Compact(operations), func(name string) bool { return name == "" })
	expect.Same(t, true, slices.Contains(operations, "Drain"))

	for _, file := range []string{"../../executor/dispatch.go", "../../diff/act_test.go"} {
		var handled []string
		inspect(file, func(node ast.Node) {
			if clause, is := node.(*ast.CaseClause); is {
				for _, expression := range clause.List {
					handled = append(handled, pointee(expression))
				}
			}
		})
		for _, name := range operations {
			if !slices.Contains(handled, name) {
				t.Errorf("%s has no case for op.%s", file, name)
			}
		}
	}
}

package session

import (
	"context"
	"encoding/json"

	"github.com/toolyard/toolyard/internal/tool"
)

// TodosName names the state that holds the model's todo list, as JSON.
const TodosName = "todos"

// Todos returns a session's todo list.
func Todos(ctx context.Context, records Records, ref Ref) (todos tool.Todos, err error) {
	stored, err := records.Value(ctx, ref, TodosName)
	if stored == nil || err != nil {
		return nil, err
	}
	err = json.Unmarshal(stored, &todos)
	return todos, err
}

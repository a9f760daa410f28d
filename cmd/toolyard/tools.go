package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"text/tabwriter"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/excerpt"
)

type toolsCmd struct {
	Name    string `arg:"" optional:"" help:"A tool to show with its schema."`
	Session string `placeholder:"ID" help:"List what this session may use."`
	clientFlags
}

func (c *toolsCmd) Run(ctx context.Context) error {
	tools, err := c.list(ctx)
	if err != nil {
		return err
	}
	if c.Name != "" {
		return c.show(tools)
	}
	if c.JSON {
		return printJSON(&pb.ListToolsResponse{Tools: tools})
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, t := range tools {
		loading := "core"
		if t.GetIsDeferred() {
			loading = "deferred"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", t.GetName(), loading, printable(excerpt.Line(t.GetDescription(), descriptionChars)))
	}
	return table.Flush()
}

func (c *toolsCmd) list(ctx context.Context) (tools []*pb.ToolInfo, err error) {
	client, err := c.connect()
	if err != nil {
		return nil, err
	}
	for req := (&pb.ListToolsRequest{SessionId: c.Session, PageSize: 1000}); ; {
		page, err := client.ListTools(ctx, req)
		if err != nil {
			return nil, err
		}
		tools, req.PageToken = append(tools, page.GetTools()...), page.GetNextPageToken()
		if req.PageToken == "" {
			return tools, nil
		}
	}
}

func (c *toolsCmd) show(tools []*pb.ToolInfo) error {
	i := slices.IndexFunc(tools, func(t *pb.ToolInfo) bool { return t.GetName() == c.Name || slices.Contains(t.GetAliases(), c.Name) })
	if i < 0 {
		return fmt.Errorf("there is no tool named %s; try `toolyard search %s`", c.Name, c.Name)
	}
	if c.JSON {
		return printJSON(tools[i])
	}
	var schema bytes.Buffer
	if err := json.Indent(&schema, []byte(tools[i].GetInputSchemaJson()), "", "  "); err != nil {
		return err
	}
	fmt.Print(printable(fmt.Sprintf("%s\n\n%s\n\n%s\n", tools[i].GetName(), tools[i].GetDescription(), &schema)))
	return nil
}

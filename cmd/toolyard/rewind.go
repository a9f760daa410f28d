package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
)

type rewindCmd struct {
	Turn    string `arg:"" optional:"" help:"The turn to go back before. Default: the latest that changed files."`
	Session string `required:"" placeholder:"ID" help:"The session."`
	Preview bool   `env:"-" xor:"action" help:"Say what would happen, and change nothing."`
	List    bool   `env:"-" xor:"action" help:"List the turns that changed files."`
	clientFlags
}

func (c *rewindCmd) Help() string {
	return `Files that somebody else has changed since are kept. A rewind can itself be rewound.

Examples:

	toolyard rewind --session work --list
	toolyard rewind --session work --preview turn_1
	toolyard rewind --session work turn_1`
}

func (c *rewindCmd) Run(ctx context.Context) error {
	client, err := connect(c.serverFlags, pb.NewToolServiceClient)
	if err != nil {
		return err
	}
	if c.List {
		return c.list(ctx, client)
	}
	rewind, err := client.RewindFiles(ctx, &pb.RewindFilesRequest{SessionId: c.Session, TurnId: c.Turn, Preview: c.Preview})
	if err != nil {
		return err
	} else if c.JSON {
		return printJSON(rewind)
	}
	for _, change := range rewind.GetChanges() {
		line := fmt.Sprintf("%-8s%s (%s)", inWords(change.GetAction(), "FILE_ACTION_"), change.GetPath(), change.GetReason())
		fmt.Println(printable(strings.TrimSuffix(line, " ()")))
	}
	if more := rewind.GetUnlistedChanges(); more > 0 {
		fmt.Printf("and %d more\n", more)
	}
	fmt.Println(printable("Not covered:\n  " + strings.Join(rewind.GetNotCovered(), "\n  ")))
	if undo := rewind.GetUndoTurnId(); undo != "" {
		fmt.Printf("To undo this: toolyard rewind --session %s %s\n", c.Session, undo)
	} else {
		fmt.Println("Nothing was changed.")
	}
	return nil
}

func (c *rewindCmd) list(ctx context.Context, client pb.ToolServiceClient) error {
	list, err := client.ListCheckpoints(ctx, &pb.ListCheckpointsRequest{SessionId: c.Session})
	if err != nil {
		return err
	} else if c.JSON {
		return printJSON(list)
	}
	for _, point := range list.GetCheckpoints() {
		fmt.Printf("%s  %s  files: %d\n", point.GetTime().AsTime().Local().Format(time.DateTime), printable(point.GetTurnId()), point.GetChangedFiles())
	}
	if len(list.GetCheckpoints()) == 0 {
		fmt.Println("No turn has a checkpoint.")
	}
	return nil
}

package store

import (
	"context"
	"strconv"
	"strings"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/store/sqldb"
)

// Words is what a search has gathered from a conversation's entries, up to the one numbered Last.
type Words struct {
	Text string
	Last int64
}

// Words returns what is saved of these conversations, by their ids.
func (s *Store) Words(ctx context.Context, conversations []*pb.Conversation) (map[string]Words, error) {
	saved := map[string]Words{}
	if len(conversations) == 0 {
		return saved, nil
	}
	var places []string
	var ids []any
	for i, c := range conversations {
		places, ids = append(places, "$"+strconv.Itoa(i+1)), append(ids, c.ConversationId)
	}
	return saved, s.db.Read(ctx, func(tx *sqldb.Tx) error {
		return tx.Each("SELECT conversation, words, last_sequence FROM gateway_words WHERE conversation IN ("+strings.Join(places, ", ")+")", ids...)(func(scan sqldb.Scan) error {
			var id string
			var words Words
			err := scan(&id, &words.Text, &words.Last)
			saved[id] = words
			return err
		})
	})
}

// SaveWords replaces a conversation's words.
func (s *Store) SaveWords(ctx context.Context, conversation string, words Words) error {
	return s.db.Write(ctx, sqldb.Buffered, func(tx *sqldb.Tx) error {
		return tx.Do("INSERT INTO gateway_words VALUES ($1, $2, $3) ON CONFLICT (conversation) DO UPDATE SET last_sequence = $2, words = $3",
			conversation, words.Last, blob(words.Text))
	})
}

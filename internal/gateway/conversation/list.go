package conversation

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/gateway/store"
)

const (
	maxQueryBytes = 500
	// maxSearched is how many conversations one page of a search looks at.
	maxSearched = 2000
)

// List returns a page of the owner's conversations that hold every word of the query, and the next page's cursor if there is one.
func (s *Service) List(ctx context.Context, owner, query string, after store.Cursor, size int) (found []*pb.Conversation, next store.Cursor, err error) {
	if len(query) > maxQueryBytes {
		return nil, next, ErrInvalid.Withf("query may have %d bytes", maxQueryBytes)
	}
	words := strings.Fields(strings.ToLower(query))
	for searched := 0; ; after = next {
		var page []*pb.Conversation
		if page, next, err = s.Store.List(ctx, owner, after, size-len(found)); err != nil {
			return nil, next, err
		}
		matches, err := s.matching(ctx, page, words)
		if err != nil {
			return nil, next, err
		}
		found = append(found, matches...)
		if searched += len(page); len(found) == size || next == (store.Cursor{}) || searched >= maxSearched {
			return found, next, nil
		}
	}
}

// matching returns the conversations that hold every word.
func (s *Service) matching(ctx context.Context, page []*pb.Conversation, words []string) (matches []*pb.Conversation, err error) {
	if len(words) == 0 {
		return page, nil
	}
	saved, err := s.Store.Words(ctx, page)
	if err != nil {
		return nil, err
	}
	for _, c := range page {
		said, err := s.wordsOf(ctx, c, saved[c.ConversationId])
		if errors.Is(err, store.ErrNotFound) {
			continue // it has just been deleted
		} else if err != nil {
			return nil, err
		}
		title := strings.ToLower(c.Title)
		if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(title, word) && !strings.Contains(said, word) }) {
			matches = append(matches, c)
		}
	}
	return matches, nil
}

// wordsOf returns the distinct words of a conversation, in lower case. Most of a log is
// tools' output, so the words are saved, and each entry is read by one search only.
func (s *Service) wordsOf(ctx context.Context, c *pb.Conversation, saved store.Words) (string, error) {
	if saved.Last >= c.LastSequence {
		return saved.Text, nil
	}
	words := map[string]bool{}
	add := func(text string) {
		for word := range strings.FieldsSeq(strings.ToLower(text)) {
			words[word] = true
		}
	}
	for add(saved.Text); saved.Last < c.LastSequence; {
		page, _, err := s.Store.Entries(ctx, c.ConversationId, saved.Last, followPage)
		if err != nil || len(page) == 0 {
			return "", err
		}
		for _, entry := range page {
			add(searchedText(entry))
			saved.Last = entry.Sequence
		}
	}
	saved.Text = strings.Join(slices.Collect(maps.Keys(words)), " ")
	_ = s.Store.SaveWords(ctx, c.ConversationId, saved) // otherwise the next search reads the entries again
	return saved.Text, nil
}

// searchedText is what an entry adds to the exchange between a person and the conversation's own agent.
func searchedText(entry *pb.Entry) string {
	if entry.ParentCallId != "" || entry.GetUserMessage().GetOrigin() == pb.MessageOrigin_MESSAGE_ORIGIN_BACKGROUND {
		return ""
	}
	return entry.GetUserMessage().GetText() + entry.GetText().GetText() + entry.GetEvent().GetBrief().GetText()
}

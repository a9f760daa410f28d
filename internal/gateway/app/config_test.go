package app

import "testing"

func TestProviderFollowsFromTheModelWhenBothKeysAreSet(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "a")
	t.Setenv("OPENAI_API_KEY", "o")
	for name, want := range map[string]string{"o3": OpenAI, "o4-mini": OpenAI, "gpt-5": OpenAIResponses, "claude-x": Anthropic, "opus": Anthropic} {
		if model, err := (ModelConfig{Model: name}).build(); model.ProviderName != want || err != nil {
			t.Errorf("%s goes to %s (%v), want %s", name, model.ProviderName, err, want)
		}
	}
}

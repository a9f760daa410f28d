package search

import "github.com/toolyard/toolyard/internal/search/analysis"

var (
	fieldWeights = [fieldCount]float32{nameField: 2.5, serverField: 1.5, hintField: 2, summaryField: 1.2, detailField: 0.8, schemaField: 0.5}
	kindWeights  = [...]float32{analysis.Word: 1, analysis.Joined: 0.7, analysis.Number: 0.3, analysis.Char: 0.3, analysis.Bigram: 0.6}

	lengthNorm, saturation, nameSlack, summarySlack, catalogPadding, dfSlack float32 = 0.6, 1.5, 0.5, 1, 20, 0.5
	meaningWeight, literalWeight, synonymWeight, joinedWeight                float32 = 0.7, 0.4, 0.3, 0.6
	typoWeight, relativeWeight, repeatWeight, lengthSlack, lengthPower       float32 = 0.5, 0.3, 0.3, 1, 0.5
	bm25Weight, nameWeight, summaryWeight, lexicalShare, similarityWeight    float32 = 12, 2, 4, 0.4, 15
)

const namedChance = 0.9

var everydayDiscount, framingWeight, semSlack float32 = 0.3, 0.4, 1

// commonness lowers the weight of words that are ordinary in English.
func commonness(term string) float32 {
	if analysis.IsFraming(term) {
		return framingWeight
	}
	return 1 - everydayDiscount*analysis.Everyday(term)
}

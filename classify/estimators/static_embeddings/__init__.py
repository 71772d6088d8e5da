"""Pretrained static embeddings in the Model2Vec format: a text's vector is a weighted sum of its tokens' vectors."""

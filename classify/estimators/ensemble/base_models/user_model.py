"""The columns that are reserved for a user's own model. Only the ranking fills them: see `review.ranking.user_model`.

New texts have no such probabilities, so the combined classifier never uses them.
"""

from classify.estimators.ensemble.interfaces import BaseModel, Feature


class UserModel(BaseModel):
    order = 12
    features = (
        Feature("user_model", competitor_count=1, prior_weight=3),  # log odds, imputed where they are missing
        Feature("user_model_missing", prior_weight=0),  # 1 where they are imputed
    )


BASE_MODELS = (UserModel,)

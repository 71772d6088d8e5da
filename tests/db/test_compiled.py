from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from rubricator.db.bulk import build_id_subquery
from rubricator.db.compiled import compile_query


def test_a_compiled_query_returns_the_rows_of_its_queryset_for_any_arguments(db):
    def filter_users(ids, excluded_id, start):
        users = User.objects.filter(pk__in=build_id_subquery(ids), date_joined__gte=start, username__startswith="user")
        return users.exclude(pk=excluded_id).order_by("pk").values_list("date_joined", "is_active", "pk")

    now, fetch_users = timezone.now(), compile_query(filter_users)
    ids = [User.objects.create(username=f"user{age}", date_joined=now - timedelta(age)).pk for age in range(4)]
    for arguments, row_count in [((ids, ids[0], now - timedelta(2)), 2), ((ids[:1], 0, now), 1), (([], 0, now), 0)]:
        assert fetch_users(*arguments) == list(filter_users(*arguments))
        assert len(fetch_users(*arguments)) == row_count


def test_a_compiled_query_returns_new_instances_with_their_related_objects(db, django_assert_num_queries):
    fetch_users = compile_query(lambda user_id: User.objects.filter(pk=user_id).prefetch_related("groups"))
    user = User.objects.create(username="ada")
    group = user.groups.create(name="editors")
    [first], [second] = fetch_users(user.pk), fetch_users(user.pk)
    with django_assert_num_queries(0):
        assert (first, first is second, list(second.groups.all())) == (user, False, [group])
    assert fetch_users(10**30) == []


def test_an_argument_that_is_not_a_parameter_of_the_sql_is_an_error(db):
    fetch_users = compile_query(lambda user_id: User.objects.filter(pk=user_id + 1).values_list("pk"))
    with pytest.raises(ValueError, match=r"arguments \[0\]"):
        fetch_users(1)
    with pytest.raises(TypeError, match="not str"):
        fetch_users("1")
